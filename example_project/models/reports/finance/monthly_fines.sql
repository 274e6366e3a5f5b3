select date_trunc('month', loans.due_on) as month, sum(days_overdue * cents_per_day) as cents
from {{ ref('fct_loans') }} as loans
join {{ ref('fine_rates') }} as rates using (item_type)
group by all
