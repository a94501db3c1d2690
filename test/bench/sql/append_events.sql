-- Stores $2 events of team $1 with payload $3 in the outbox, as that many calls of hookwharf.emit would, but faster.
SELECT count(*) FROM hookwharf.append_events(
    array_fill(1, ARRAY[$2::integer]), array_fill($1::text, ARRAY[$2]), array_fill('invoice.paid'::text, ARRAY[$2]),
    array_fill($3::bytea, ARRAY[$2]), NULL, NULL, NULL, NULL, NULL, NULL)
