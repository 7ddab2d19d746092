# Filebeat's Suricata module reads the EVE file. Copy to /etc/filebeat/modules.d/ on the gateway.
- module: suricata
  eve:
    enabled: true
    var.paths: ["/var/log/nad-agent/eve.json"]
