# The published method: ALIKED and LightGlue, two ConvNeXt U-Nets for tools and ports, and no relocalisation.
# It needs the `torch` extra, the weights (`stitch-inferencer weights`) and, to keep up with a camera, a GPU.
#
# The values shown are the preset's; docs/reference.md has all of them.
/**:
  ros__parameters:
    preset: paper

    ## The authors' networks, from STITCH_INFERENCER_WEIGHTS. Without them, give `bundled` and `none`.
    # mask.tools.model: paper
    # mask.port.model: paper

    ## Tracking filters keypoints by NeuFlow v2, which you install. `dis` needs nothing.
    # align.flow_source: neuflow
    # tracking.tracker: csrt

    ## The paper's ablation also has `external` and `entire`.
    # roi.kind: internal

    ## `tensorrt` builds an engine for each network.
    # runtime.backend: native
