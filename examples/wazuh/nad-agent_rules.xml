<!--
  For Wazuh 4. Copy to /var/ossec/etc/rules/ on the manager. Wazuh's own rule 86601 gives every
  EVE alert level 3; these rules set the level of every kind from its severity and phase.
-->
<group name="ids,nad-agent,">
  <!-- Over syslog. Events from the EVE file arrive through rules 86600 and 86601 instead. -->
  <rule id="109100" level="0">
    <decoded_as>nad-agent</decoded_as>
    <description>nad-agent message</description>
  </rule>

  <!-- Rules 99915 and 99916 take an alert first if an address is on Wazuh's malicious list. -->
  <rule id="109101" level="3">
    <if_sid>86601, 99915, 99916, 109100</if_sid>
    <field name="alert.signature">^NAD </field>
    <description>$(alert.signature): $(src_ip) to $(dest_ip)</description>
  </rule>

  <rule id="109111" level="12">
    <if_sid>109101</if_sid>
    <field name="alert.metadata.phase">start</field>
    <field name="alert.severity">^1$</field>
    <description>$(alert.signature) started: $(src_ip) to $(dest_ip)</description>
  </rule>

  <rule id="109112" level="9">
    <if_sid>109101</if_sid>
    <field name="alert.metadata.phase">start</field>
    <field name="alert.severity">^2$</field>
    <description>$(alert.signature) started: $(src_ip) to $(dest_ip)</description>
  </rule>

  <rule id="109113" level="5">
    <if_sid>109101</if_sid>
    <field name="alert.metadata.phase">start</field>
    <field name="alert.severity">^3$</field>
    <description>$(alert.signature) started: $(src_ip) to $(dest_ip)</description>
  </rule>

  <rule id="109121" level="10">
    <if_sid>109101</if_sid>
    <field name="alert.metadata.phase">update</field>
    <field name="alert.severity">^1$</field>
    <description>$(alert.signature) continues: $(src_ip) to $(dest_ip)</description>
  </rule>

  <rule id="109122" level="7">
    <if_sid>109101</if_sid>
    <field name="alert.metadata.phase">update</field>
    <field name="alert.severity">^2$</field>
    <description>$(alert.signature) continues: $(src_ip) to $(dest_ip)</description>
  </rule>

  <rule id="109123" level="4">
    <if_sid>109101</if_sid>
    <field name="alert.metadata.phase">update</field>
    <field name="alert.severity">^3$</field>
    <description>$(alert.signature) continues: $(src_ip) to $(dest_ip)</description>
  </rule>

  <rule id="109130" level="3">
    <if_sid>109101</if_sid>
    <field name="alert.metadata.phase">end</field>
    <description>$(alert.signature) ended: $(src_ip) to $(dest_ip)</description>
  </rule>

  <rule id="109140" level="3">
    <if_sid>86600, 109100</if_sid>
    <field name="event_type">^nad_health$</field>
    <description>nad-agent: $(health.status)</description>
  </rule>

  <rule id="109141" level="10">
    <if_sid>109140</if_sid>
    <field name="health.blind">^true$</field>
    <description>nad-agent may miss attacks: $(health.message)</description>
  </rule>

  <rule id="109142" level="5">
    <if_sid>109140</if_sid>
    <field name="health.status">^new_device$</field>
    <description>nad-agent: $(health.message)</description>
  </rule>
</group>
