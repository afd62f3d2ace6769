#!lua
-- uses: records, token
-- Stores records of every kind. Returns a line for each that met a duplicate: its position and the survivor's id.
-- ARGV: the sequence, the records' descriptions in JSON, then their texts.

local TOKEN, sequence = KEYS[7], ARGV[1]
local results = recall(TOKEN, sequence)
if results then return results end

results = table.concat(storeRecords(cjson.decode(ARGV[2]), 3), '\n')
commit()
remember(TOKEN, sequence, results)
return results
