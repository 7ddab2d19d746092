<!-- Copy to /var/ossec/etc/decoders/ on the manager. Only syslog needs it. -->
<decoder name="nad-agent">
  <program_name>^nad-agent$</program_name>
  <plugin_decoder>JSON_Decoder</plugin_decoder>
</decoder>
