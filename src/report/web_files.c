#include "report/web_files.h"

const char web_flame_js[] = {
#include "web/flame.js.inc"
	0};

const char web_svg_js[] = {
#include "web/svg.js.inc"
	0};

const char web_page_js[] = {
#include "web/page.js.inc"
	0};

const char web_report_js[] = {
#include "web/report.js.inc"
	0};

const char web_diff_js[] = {
#include "web/diff.js.inc"
	0};

const char web_flame_css[] = {
#include "web/flame.css.inc"
	0};

const char web_svg_css[] = {
#include "web/svg.css.inc"
	0};

const char web_page_css[] = {
#include "web/page.css.inc"
	0};
