-- Make COPY's text format independent of server settings. With row_security off, a role that could
-- read only some rows gets an error instead.
set local client_encoding = 'UTF8';
set local datestyle = 'ISO';
set local intervalstyle = 'postgres';
set local extra_float_digits = 3;
set local statement_timeout = 0;
set local row_security = off
