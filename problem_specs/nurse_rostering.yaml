title: Nurse rostering
difficulty: medium
tags: [rostering]
description: |
  A ward decides, for each nurse and each day, whether the nurse works the day shift, the night shift or neither; a
  nurse never works both on one day. Every day shift and every night shift must have at least its required number of
  nurses. A nurse who works a night shift may not work the day shift of the following day, though another night shift
  is allowed. The roster does not repeat: nothing comes before its first day or after its last. Each nurse has a limit
  on their workload over the whole roster, in which a day shift counts as one point and a night shift as two. Minimise
  the total pay.
sets:
  N: nurses
  D: days, numbered from 1
parameters:
  day_need[D]: least number of nurses on the day shift
  night_need[D]: least number of nurses on the night shift
  day_pay[N]: what the nurse is paid for one day shift
  night_pay[N]: what the nurse is paid for one night shift
  workload_limit[N]: most workload points that the nurse may be given
variables:
  day[N,D]: {domain: binary, about: the nurse works the day shift}
  night[N,D]: {domain: binary, about: the nurse works the night shift}
minimize: sum(day_pay[n] * day[n,d] + night_pay[n] * night[n,d] for n in N for d in D)
constraints:
  day_cover: sum(day[n,d] for n in N) >= day_need[d] for d in D
  night_cover: sum(night[n,d] for n in N) >= night_need[d] for d in D
  one_shift: day[n,d] + night[n,d] <= 1 for n in N for d in D
  rest: night[n,d-1] + day[n,d] <= 1 for n in N for d in D if d > 1
  workload: sum(day[n,d] + 2 * night[n,d] for d in D) <= workload_limit[n] for n in N
instances:
  - optimum: 1840
    data:
      N: 4
      D: 3
      day_need: [2, 2, 2]
      night_need: [2, 1, 1]
      day_pay: [140, 190, 170, 100]
      night_pay: [220, 320, 240, 300]
      workload_limit: [3, 7, 5, 6]
  - optimum: 1770
    data:
      N: 5
      D: 4
      day_need: [1, 2, 2, 1]
      night_need: [1, 1, 1, 2]
      day_pay: [130, 180, 150, 160, 120]
      night_pay: [300, 210, 220, 200, 240]
      workload_limit: [7, 3, 3, 7, 7]
  - optimum: 2150
    data:
      N: 4
      D: 5
      day_need: [2, 1, 2, 1, 2]
      night_need: [1, 1, 2, 1, 1]
      day_pay: [160, 180, 100, 130]
      night_pay: [200, 220, 230, 320]
      workload_limit: [6, 7, 5, 3]
