"""`python -m stitch_inferencer_ros.nodes EXECUTABLE ...` is `ros2 run stitch_inferencer_ros EXECUTABLE ...`."""

import sys

from stitch_inferencer_ros.nodes.main import main

main(sys.argv.pop(1) if sys.argv[1:] else "one_process")
