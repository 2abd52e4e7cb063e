<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS, set up for images. Its default shared-memory segment is 512 KiB, smaller than one frame, so frames are
  overwritten before they are read. It is the sender's segment that counts: give the camera driver this profile too.

    export FASTDDS_DEFAULT_PROFILES_FILE=/path/to/fastdds.xml    # Jazzy: FASTRTPS_DEFAULT_PROFILES_FILE

  Discovery is left alone, so ROS_AUTOMATIC_DISCOVERY_RANGE and ROS_STATIC_PEERS mean what they always do.
  UDP is left to the built-in transport: with the range LOCALHOST, ROS adds one of its own in that one's place, and a
  second would send everything twice.
-->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <!-- For this host. Each process takes one segment from /dev/shm: 128 MiB, a few frames' outputs at 1080p. -->
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>134217728</segment_size>
      <!-- Counted in fragments of 64 KB; enough to hold a whole segment. -->
      <port_queue_capacity>2048</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>true</useBuiltinTransports>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
      <!-- For other hosts. Linux caps these buffers at net.core.wmem_max and net.core.rmem_max. -->
      <sendSocketBufferSize>16777216</sendSocketBufferSize>
      <listenSocketBufferSize>16777216</listenSocketBufferSize>
    </rtps>
  </participant>
</profiles>
