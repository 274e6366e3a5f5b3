select members.member_id, members.full_name, sum(days_overdue * cents_per_day) as cents
from {{ ref('fct_loans') }} as loans
join {{ ref('stg_members') }} as members using (member_id)
join {{ ref('fine_rates') }} as rates using (item_type)
group by all
