name: campaign-cost
description: Whom to call at all, if a missed contract costs ten times as much as a wasted call.
extends: ranking.yaml
metric: {cost: {"yes": {"no": 10}, "no": {"yes": 1}}}
