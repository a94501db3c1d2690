WITH moved AS (DELETE FROM hookwharf.secrets WHERE expires_at IS NOT NULL RETURNING *)
INSERT INTO public.outgoing_secrets SELECT * FROM moved
