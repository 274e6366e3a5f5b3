select loans.lent_on, branches.branch_name, count(*) as loans
from {{ ref('fct_loans') }} as loans
join {{ ref('dim_branches') }} as branches using (branch_id)
group by all
