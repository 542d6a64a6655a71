chip: atlas-300i-a2
op: square
m: 2048
n: 4096
l2: warm
schedule:
  stages: 1
