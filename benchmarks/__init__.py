"""Speed, memory and calibration, measured as ratios within one run. See docs/performance.md."""
