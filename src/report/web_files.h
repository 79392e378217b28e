/* The files of src/web, embedded at build time. */
#pragma once

extern const char web_flame_js[];
extern const char web_svg_js[];
extern const char web_page_js[];
extern const char web_report_js[];
extern const char web_diff_js[];
extern const char web_flame_css[];
extern const char web_svg_css[];
extern const char web_page_css[];
