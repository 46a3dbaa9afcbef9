"""Run by the system's Python: answers requests with the real cv_bridge.

Usage: cv_bridge_reference.py REQUESTS.npz ANSWERS.npz
"""

import json
import sys

import numpy as np
from cv_bridge import CvBridge, CvBridgeError
from sensor_msgs.msg import CompressedImage, Image


def answer(bridge, request, data):
    if "publish" in request:
        message = bridge.cv2_to_imgmsg(data, request["publish"])
        layout = [message.height, message.width, message.step, message.is_bigendian]
        return np.append(layout, np.frombuffer(bytes(message.data), np.uint8))
    wanted = request.pop("wanted")
    if "format" in request:
        message = CompressedImage(data=data.tobytes(), **request)
        return bridge.compressed_imgmsg_to_cv2(message, wanted)
    return bridge.imgmsg_to_cv2(Image(data=data.tobytes(), **request), wanted)


def main(requests_path, answers_path):
    arrays, answers, bridge = np.load(requests_path), {}, CvBridge()
    for name, request in json.loads(str(arrays["requests"])).items():
        try:
            answers[name] = answer(bridge, request, arrays[name])
        except CvBridgeError as error:
            answers[name] = np.array(str(error))
    np.savez(answers_path, **answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
