# A child crosses after the visible camera has lost its focus and the thermal one has frozen.
person: child
moves: from_right
speed_kmh: 5
faults: [defocused_camera, frozen_thermal]
car_speeds_kmh: [20, 30, 40]
