#!lua flags=allow-oom
-- uses: leases
-- Releases all that a claim holds.
-- ARGV: the claim's id, which ends the name of its lease.

local cursor = '0'
repeat
  local page = read('ZSCAN', LEASES, cursor, 'MATCH', '*' .. ARGV[1], 'COUNT', '1000')
  cursor = page[1]
  for at = 1, #page[2], 2 do
    -- A scan may name a lease twice.
    local lease = loadLease(page[2][at])
    if lease then takeBack(lease, {}, 0) end
  end
until cursor == '0'

commit()
return 0
