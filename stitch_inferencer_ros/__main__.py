from stitch_inferencer_ros.cli.main import main

main()
