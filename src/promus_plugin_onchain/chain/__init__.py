"""`chain.read`, `chain.send` and `chain.write`. Only `tools` is light enough to import early."""
