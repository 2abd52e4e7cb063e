# A starting point for your own settings. The same file serves the nodes and the command:
#
#   ros2 launch stitch_inferencer_ros mono.launch.py image:=/camera/image_raw config:=my.yaml
#   stitch-inferencer run video.mp4 --out results --config my.yaml
#
# These are the settings most often changed, with their default values; docs/reference.md has all of them.
/**:
  ros__parameters:
    preset: default

    ## Left, top, width and height of the frame within the camera's picture. A width or height of 0 reaches the edge.
    # input.crop: [0, 0, 0, 0]
    ## For video with combing on moving edges.
    # input.deinterlace: false

    ## An image of the frame's size that is white over burnt-in icons and text.
    # mask.static_file: ""
    ## The bundled network is for non-commercial use. Give `none`, or the file of a network of your own.
    # mask.tools.model: bundled

    ## How long tissue may stay unplaced before it starts a new epoch. The old map is still looked for.
    # align.lost_timeout_s: 0.15
    ## Tissue unseen for longer counts as unknown.
    # panorama.max_age_s: 60.0

    ## Your segmenter, and its normalisation if the file does not state it.
    # segmentation.model: ""
    # segmentation.mean: []
    # segmentation.std: []

    ## `tissue`, `csrt`, `cotracker3`, `litetracker`, `mft`, or `module:factory`.
    # tracking.tracker: tissue

    ## After this long without a frame, targets are republished as lost.
    # node.stale_after_s: 0.7
    ## The only folder that the save_panorama and save_map services write to.
    # node.panorama_folder: ~/.ros/panoramas
