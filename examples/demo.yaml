# The study of `make demo`. trips.csv has dates, text, units and codes, and none of them needs a setting.
description: How long will a delivery take? The 1,500 trips are made up.
datasets: [{path: trips.csv, target: minutes}]
learners: [baseline, elastic_net, lightgbm, portfolio]
explain: {importance: true}
