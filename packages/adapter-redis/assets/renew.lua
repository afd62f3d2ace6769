#!lua flags=allow-oom
-- uses: leases
-- Extends leases for the records that are named. Their other records lapse.
-- ARGV: the lease in milliseconds; then, in JSON, for each lease, its name and a slot and a mask for each step.
-- Returns, for each step that named records which are not held, its number and their mask.

local deadline = string.format('%d', now + ARGV[1])
local lost, stepNumber = {}, 0

for _, steps in ipairs(cjson.decode(ARGV[2])) do
  local lease, kept, keptCount = loadLease(steps[1]), {}, 0
  for at = 2, #steps, 2 do
    local slot, named = steps[at], steps[at + 1]
    local mask = lease and bit.band(lease.masks[slot], named) or 0
    stepNumber = stepNumber + 1
    if mask ~= named then lost[#lost + 1] = { stepNumber, bit.bxor(named, mask) } end
    kept[slot], keptCount = mask, keptCount + countOf(mask)
  end
  if lease and keptCount < lease.count then takeBack(lease, kept, 1) end
  if keptCount > 0 then write('ZADD', LEASES, deadline, lease.name) end
end

commit()
return lost
