#!lua flags=allow-oom
-- uses: leases
-- Ends holds.
-- ARGV: in JSON, for each lease, its name and then five values for each step: kind, slot, mask, ticket and a detail. A
-- release's detail is the origin. A put-back's is { id, delay, at }, and its text is the next of the further ARGV.
-- Returns, for each step that named records which are not held, its number and their mask.

local lost, freedLines, stepNumber, lastText = {}, {}, 0, 1

local function remove(lease, slot, ticket, count)
  total = total - count
  if lease.masks[slot] ~= 0 then return end
  local entry = parseKeys(ticket)
  erase(entry)
  if entry.line ~= '' then freedLines[#freedLines + 1] = entry.line end
end

local function putBack(lease, slot, entry, detail)
  local id, wait, at = unpack(detail)
  local due = at or now + (wait or 0)
  if givesWay(entry, due) then return end
  if lease.masks[slot] == 0 then erase(entry) end
  enqueue(create(ARGV[lastText], id, '', 1, entry.priority, due, entry.turn, entry.line))
end

for _, steps in ipairs(cjson.decode(ARGV[1])) do
  local lease = loadLease(steps[1])
  for at = 2, #steps, 5 do
    local kind, slot, named, ticket, detail = unpack(steps, at, at + 4)
    local mask, count = 0, 0
    if lease then mask, count = letGo(lease, slot, named) end
    stepNumber = stepNumber + 1
    if kind == 'putBack' then lastText = lastText + 1 end
    if mask ~= named then lost[#lost + 1] = { stepNumber, bit.bxor(named, mask) } end
    if count > 0 then
      if kind == 'remove' then
        remove(lease, slot, ticket, count)
      elseif kind == 'release' then
        giveBack(lease, slot, parse(ticket), detail, mask, 0)
      else
        putBack(lease, slot, parse(ticket), detail)
      end
    end
  end
  if lease then saveLease(lease) end
end

advance(freedLines)
commit()
return lost
