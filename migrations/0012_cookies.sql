-- The SHA-256 of what browsers hold in place of the token. Null until one is given it.
alter table tokens add cookie_sha256 bytea unique;
