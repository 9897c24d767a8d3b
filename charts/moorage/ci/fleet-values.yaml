# A fleet split over two estimators, and a member that the cluster proxy cannot reach with its own.
scheduler:
  enableSchedulerEstimator: true
descheduler:
  enabled: true
schedulerEstimator:
  allMembers:
    enabled: true
    selectors:
      eu: region in (eu-west, eu-north),!behind-nat
      us: region=us-east
    maxMemberObjects: 1000000
  memberClusters:
    - clusterName: edge
