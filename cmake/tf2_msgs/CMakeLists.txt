# Every ROS distribution has tf2_msgs, but its wheels on PyPI do not. So pip builds the one message that /tf carries.
# DDS matches types by their names and fields, which makes this the same type as a robot's. On a robot it is not built.
cmake_minimum_required(VERSION 3.21)
project(tf2_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
include(../wheel_includes.cmake)

rosidl_generate_interfaces(${PROJECT_NAME} msg/TFMessage.msg DEPENDENCIES geometry_msgs)
ament_package()
