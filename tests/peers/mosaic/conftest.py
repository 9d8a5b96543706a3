from harness.mosaic import leave_out_example_data_sets

leave_out_example_data_sets()
