<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's stock shared-memory segment is 512 kB: smaller than one image, so best-effort frames
     are lost and reliable ones wait for resends. The segment belongs to the sender, so give this
     file to the sensor drivers too, by FASTRTPS_DEFAULT_PROFILES_FILE. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <maxMessageSize>8388608</maxMessageSize>
      <segment_size>67108864</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>large_udp</transport_id>
      <type>UDPv4</type>
      <!-- The kernel caps these at net.core.wmem_max and net.core.rmem_max. -->
      <sendBufferSize>16777216</sendBufferSize>
      <receiveBufferSize>16777216</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_messages" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>large_udp</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
