-- Lets the role "pgfleet" look up passwords without being a superuser. Run it as a superuser in the
-- database that auth_dbname names, after: CREATE ROLE pgfleet LOGIN PASSWORD '...';
--
--   auth_user = pgfleet
--   auth_query = SELECT * FROM pgfleet.user_lookup($1)
CREATE SCHEMA pgfleet;
GRANT USAGE ON SCHEMA pgfleet TO pgfleet;

-- Superusers and roles whose password has expired give no row, and so cannot log in.
CREATE FUNCTION pgfleet.user_lookup(wanted text) RETURNS TABLE (name text, secret text)
  LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
  AS $$
    SELECT rolname::text, rolpassword FROM pg_authid
    WHERE rolname::text = wanted AND rolcanlogin AND NOT rolsuper
      AND (rolvaliduntil IS NULL OR rolvaliduntil > now())
  $$;
REVOKE ALL ON FUNCTION pgfleet.user_lookup(text) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION pgfleet.user_lookup(text) TO pgfleet;
