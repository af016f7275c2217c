SIZES = {"float32": 4, "float16": 2}
