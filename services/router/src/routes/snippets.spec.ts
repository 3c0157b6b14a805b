import { describe, expect, it } from '@jest/globals';
import { isHarmlessSnippet } from './snippets.js';

const NGINX = 'nginx.ingress.kubernetes.io/server-snippet';
const HAPROXY = 'haproxy.org/backend-config-snippet';

describe("another controller's snippet", () => {
  it.each([
    [NGINX, 'location /admin { internal; }'],
    [NGINX, 'location ~ ^/admin{deny all;}'],
    [NGINX, 'if ($cookie_session = "") { return 302 /login; }'],
    [NGINX, 'if ($cookie_session = "") { rewrite ^ /login; }'],
    [NGINX, 'if ($remote_addr != 10.0.0.1) { return 503; }'],
    [NGINX, 'include /etc/nginx/office-only.conf;'],
    [NGINX, 'auth_ldap "Staff";'],
    [NGINX, 'set_by_lua_block $user { }'],
    [NGINX, '"deny" all;'],
    [NGINX, "# Don't let them in\r\ndeny all; # it's ours"],
    [NGINX, "add_header X-Note don't; deny all; add_header X-Other it's;"],
    [NGINX, 'add_header Link /a#b; deny all;'],
    [NGINX, 'add_header Link ${uri}#b; deny all;'],
    [NGINX, 'add_header X-Note "never closed; deny all;'],
    [HAPROXY, 'http-request set-header X-Team a\nhttp-request lua.auth-request login /check'],
    [HAPROXY, 'http-request return status 403 unless { src 10.0.0.0/8 }'],
    [HAPROXY, 'http-request redirect location /login unless { req.cook(session) -m found }'],
    ['haproxy-ingress.github.io/config-backend', 'timeout server 1m\r\nhttp-request deny'],
  ])('in %s may keep clients out: %j', (key, snippet) => {
    expect(isHarmlessSnippet(key, snippet)).toBe(false);
  });

  it.each([
    [NGINX, `add_header Content-Security-Policy "default-src 'self'; script-src \\"a;b\\"" always;`],
    [NGINX, 'more_set_headers "X-Frame-Options: DENY"\r\n  "X-XSS-Protection: 1; mode=block";\r\n'],
    [NGINX, '# deny all;\nproxy_set_header Host ${host}:443;'],
    [NGINX, 'gzip on;\ngzip_types\n  text/css;\nproxy_read_timeout 1h;\nclient_max_body_size 1g;'],
    [NGINX, 'if ($host = www.web.test) { return 301 https://web.test$request_uri; }'],
    [NGINX, 'rewrite ^/old$ /new permanent;'],
    [NGINX, 'location /open { auth_basic off; allow all; expires 1d; }'],
    [HAPROXY, 'http-response set-header X-Note a;b if { status 200 }\n  timeout server 1m # slow\n'],
  ])('in %s is harmless: %j', (key, snippet) => {
    expect(isHarmlessSnippet(key, snippet)).toBe(true);
  });
});
