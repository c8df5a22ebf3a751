"""`--method auto`: a blend of Gaussian processes and linear models over many preprocessings."""
