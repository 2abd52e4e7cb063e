# A video of the SurgT benchmark. Its info.yaml says how the eyes are stacked:
#
#   ros2 launch stitch_inferencer_ros replay.launch.py config:=surgt.yaml \
#     input:=case_1/1/video.mp4 stack:=vertical calibration:=case_1/1/calibration.yaml
#
# For the benchmark's scores, use `stitch-inferencer evaluate`.
/**:
  ros__parameters:
    preset: default

    ## A recording's pictures name no frame.
    stereo.frame_id: left_optical
    ## Both eyes come from one picture, so only equal stamps are a pair.
    stereo.max_offset_s: 0.001

    ## The paper tracks with `csrt` or `mft`.
    # tracking.tracker: tissue
