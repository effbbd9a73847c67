# Temporal's dynamic configuration.
# The worker registers its search attributes as it starts; this makes them usable at once.
system.forceSearchAttributesCacheRefreshOnRead:
  - value: true
