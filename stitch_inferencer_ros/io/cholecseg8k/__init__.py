"""The CholecSeg8k data set (Hong et al. 2020), for evaluation and for training."""
