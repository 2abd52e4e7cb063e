"""The stitch-inferencer command, one module per subcommand."""
