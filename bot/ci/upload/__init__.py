"""Any other CI system, whose jobs send their results with `flakybot upload`."""
