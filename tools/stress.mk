# Long and heavy runs, kept out of CI. docs/limits.md has their figures.
# To run some: make stress ONLY='threads or damage'

.PHONY: stress

stress: all
	$(AS_ROOT) $(PYTEST) -q -s tests/stress -k '$(ONLY)'
