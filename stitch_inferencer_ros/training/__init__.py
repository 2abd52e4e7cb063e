"""Training tool and anatomy segmenters."""
