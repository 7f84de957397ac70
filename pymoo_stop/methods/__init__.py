"""The transfer methods: selectors, timing rules, adaptations and whole strategies."""
