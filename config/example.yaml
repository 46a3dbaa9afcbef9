# A starting point for `config:=` and `--config`. `vru-perception check BAG --write-config FILE`
# writes one for your rig; docs/settings.md lists every key and its default.
sensors:
  camera:
    topic: /camera/image_raw
  thermal:
    topic: /thermal/image_raw
  lidar:
    topic: /lidar/points
  # rear:
  #   kind: visible
  #   topic: /rear/image_raw/compressed
  #   mounting: {xyz_m: [-0.9, 0, 1.1], roll_pitch_yaw_deg: [0, 10, 180]}

ego:
  odom_topic: /odom
  odom_frame: odom
  base_frame: base_link

vehicle:
  length_m: 4.6
  width_m: 1.9
  rear_overhang_m: 1.0  # from base_frame back to the rear bumper
  base_height_m: 0.0    # of base_frame above the ground
  braking_mps2: 8.0     # a car's emergency stop; a shuttle with standing passengers manages far less
  braking_delay_s: 0.3  # from a frame's stamp until the brakes act
