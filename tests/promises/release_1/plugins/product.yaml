chip: ../chips/whole.yaml
op: product
m: 128
n: 160
k: 1088
