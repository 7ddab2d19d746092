"""Short messages for people, by chat, push or mail: their wording, their pace and their sending."""
