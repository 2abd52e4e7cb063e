<?xml version="1.0"?>
<package format="3">
  <name>stitch_inferencer_ros</name>
  <version>0.2.0</version>
  <description>A live, tool-free panorama for endoscopes, and any segmenter or tracker run on it.</description>
  <maintainer email="maintainers@example.org">The stitch_inferencer_ros maintainers</maintainer>
  <license file="LICENSE">Apache-2.0</license>
  <!-- The bundled tool segmenter's weights only. Build with -DBUNDLE_MODEL=OFF to leave them out. -->
  <license>CC-BY-NC-SA-4.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>

  <depend>builtin_interfaces</depend>
  <depend>geometry_msgs</depend>
  <depend>sensor_msgs</depend>
  <depend>std_msgs</depend>

  <!-- The Python libraries are in requirements.txt: most have no rosdep key, or too old a release. -->
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosidl_default_runtime</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <member_of_group>rosidl_interface_packages</member_of_group>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
