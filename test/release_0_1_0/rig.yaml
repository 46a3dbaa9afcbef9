ego:
  odom_topic: /odom
intent:
  warning_risk: 0.3
sensors:
  camera:
    kind: visible
    topic: /camera/image_raw
  lidar:
    kind: lidar
    topic: /lidar/points
vehicle:
  width_m: 2.1
