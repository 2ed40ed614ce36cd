"""What every layer needs: errors, limits, checked options, YAML and safe writing."""
