#include "report/web_files.h"

const char web_flame_js[] = {
#embed "../web/flame.js" suffix(, 0)
};

const char web_svg_js[] = {
#embed "../web/svg.js" suffix(, 0)
};

const char web_page_js[] = {
#embed "../web/page.js" suffix(, 0)
};

const char web_report_js[] = {
#embed "../web/report.js" suffix(, 0)
};

const char web_diff_js[] = {
#embed "../web/diff.js" suffix(, 0)
};

const char web_flame_css[] = {
#embed "../web/flame.css" suffix(, 0)
};

const char web_svg_css[] = {
#embed "../web/svg.css" suffix(, 0)
};

const char web_page_css[] = {
#embed "../web/page.css" suffix(, 0)
};
