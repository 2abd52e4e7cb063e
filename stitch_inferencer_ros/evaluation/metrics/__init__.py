"""The scores, each as counts that add up over frames and a formula on their sum."""
