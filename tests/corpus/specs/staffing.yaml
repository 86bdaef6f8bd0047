title: Round-the-clock staffing
difficulty: medium
description: |
  A hospital divides its day into periods of equal length, and the same schedule repeats every day. A nurse starts at
  the beginning of a period and works that period and the next one; a nurse who starts in the last period also works
  the first period of the following day. In each period the number of nurses on duty must be at least that period's
  requirement, and may be more. A nurse is paid one wage for the whole shift, which depends on the period in which the
  shift starts. Decide how many nurses, a whole number and not negative, start in each period so that the daily wage
  bill is as low as possible.
sets:
  T: periods of the day, in order
parameters:
  required[T]: least number of nurses on duty in the period
  wage[T]: pay for a whole shift that starts in the period
variables:
  start[T]: {domain: integer, about: number of nurses who start their shift in the period}
minimize: sum(wage[t] * start[t] for t in T)
constraints:
  coverage:
    - start[len(T)] + start[1] >= required[1]
    - start[t-1] + start[t] >= required[t] for t in T if t > 1
  nonnegative: start[t] >= 0 for t in T
instances:
  - data:
      T: 6
      required: [4, 8, 10, 7, 12, 5]
      wage: [260, 220, 200, 210, 240, 280]
  - data:
      T: 5
      required: [7, 4, 9, 6, 5]
      wage: [150, 130, 140, 160, 170]
  - data:
      T: 8
      required: [6, 3, 5, 11, 9, 13, 8, 4]
      wage: [190, 180, 150, 140, 145, 155, 175, 200]
