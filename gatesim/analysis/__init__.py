"""Questions about a gate that need simulation: its size, an audit, its calibration, a backtest."""
