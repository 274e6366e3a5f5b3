guard: true
target: prod
