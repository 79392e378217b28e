# Installing and packaging. docs/install.md describes the targets.

PREFIX ?= /usr/local
PACKAGING := tools/packaging
REFERENCE := $(addprefix $(BUILD)/reference/,gilscope.1 gilscope.bash gilscope.zsh)

.PHONY: install uninstall deb static shipped

$(BUILD)/reference/%: $(PACKAGING)/%.in $(PACKAGING)/reference.py $(BUILD)/gilscope
	@mkdir -p $(@D)
	/usr/bin/python3 $(PACKAGING)/reference.py $(BUILD)/gilscope $< > $@

# Each is MODE:SOURCE:PATH, with the path under PREFIX.
UNITS := $(addprefix lib/systemd/system/,$(notdir $(wildcard $(PACKAGING)/*.service)))
INSTALLED := \
	755:$(BUILD)/gilscope:bin/gilscope \
	644:$(BUILD)/reference/gilscope.1:share/man/man1/gilscope.1 \
	644:$(BUILD)/reference/gilscope.bash:share/bash-completion/completions/gilscope \
	644:$(BUILD)/reference/gilscope.zsh:share/zsh/site-functions/_gilscope \
	$(foreach unit,$(UNITS),644:$(PACKAGING)/$(notdir $(unit)):$(unit)) \
	644:$(PACKAGING)/gilscope-alerts.yml:share/gilscope/gilscope-alerts.yml \
	$(foreach page,README.md $(wildcard docs/*.md docs/*.png docs/*.svg),644:$(page):share/doc/gilscope/$(page))
FOR_EACH_INSTALLED = printf '%s\n' $(INSTALLED) | while IFS=: read -r mode source path; do

install: $(BUILD)/gilscope $(REFERENCE)
	@$(FOR_EACH_INSTALLED) install -Dm $$mode $$source "$(DESTDIR)$(PREFIX)/$$path" || exit; done
	@sed -i 's|=/usr/local/bin/|=$(PREFIX)/bin/|' $(UNITS:%="$(DESTDIR)$(PREFIX)/%")
	@echo "Installed gilscope under $(DESTDIR)$(PREFIX)"

uninstall:
	@$(FOR_EACH_INSTALLED) rm -f "$(DESTDIR)$(PREFIX)/$$path" || exit; done
	@for directory in share/doc/gilscope/docs share/doc/gilscope share/gilscope; do \
		! test -d "$(DESTDIR)$(PREFIX)/$$directory" || \
		rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(PREFIX)/$$directory"; done

deb: $(BUILD)/gilscope $(REFERENCE)
	$(RM) -r $(BUILD)/deb
	$(MAKE) --no-print-directory install PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/gilscope
	$(PACKAGING)/build-deb $(BUILD)/deb $(VERSION)

static: $(BUILD)/static/gilscope

# The linker only warns of a function that would load a shared library at run time.
$(BUILD)/static/gilscope: $(OBJECTS) $(PROTOS:.c=.o) $(BUILD)/obj/$(PACKAGING)/no_users.o
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -static -s -Wl,--fatal-warnings -o $@ $^ \
		$(shell $(PKG_CONFIG) --static --libs $(PACKAGES)) $(LIBRARIES)

# What the tests of packaging look at. It is built here so that sudo leaves no files of root's.
live: shipped
shipped: all
	@$(MAKE) $(PARALLEL) --silent deb static

lint-shell: SCRIPTS += $(PACKAGING)/build-deb $(PACKAGING)/gilscope.bash.in
