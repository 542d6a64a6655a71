# These are the other names of the bundled chips.
- a100
- ascend-910b2c
- ascend-910_9391
- ascend-910_9392
- ascend-910c
- ascend-910b4-1
- h100
- h200
