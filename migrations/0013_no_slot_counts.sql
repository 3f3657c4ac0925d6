-- Uploads that shared a stripe could deadlock, and the primary key of `slots` counts a commit's fast enough.
drop function count_slots cascade;
drop table slot_counts;
